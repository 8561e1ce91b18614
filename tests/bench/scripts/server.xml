<Server port="-1">
  <Service name="Catalina">
    <Connector address="127.0.0.1" port="${http.port}" maxKeepAliveRequests="1000"/>
    <Engine name="Catalina" defaultHost="localhost">
      <Host name="localhost" autoDeploy="false">
        <Context path="/examples" docBase="/usr/share/tomcat10-examples/examples">
          <Resources allowLinking="true"/>
        </Context>
      </Host>
    </Engine>
  </Service>
</Server>
