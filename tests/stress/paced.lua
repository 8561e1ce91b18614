-- For wrk: a light, steady load over several of Tomcat's example servlets.
local servlets = { "RequestHeaderExample", "HelloWorldExample", "RequestInfoExample", "Missing" }
local count = 0

function request()
  count = count + 1
  return wrk.format("GET", "/examples/servlets/servlet/" .. servlets[count % #servlets + 1])
end

function delay()
  return 40
end
