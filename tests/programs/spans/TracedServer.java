import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import io.opentelemetry.api.GlobalOpenTelemetry;
import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.SpanContext;
import io.opentelemetry.context.Scope;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;

/**
 * A server for OpenTelemetry's Java agent, and its client. Needs Maven. Arguments: platform or
 * virtual, and how many requests.
 */
@SuppressWarnings("try")
public class TracedServer {
    static ExecutorService pool;

    public static void main(String[] arguments) throws Exception {
        pool = Pools.of(arguments[0], 2);
        ExecutorService handlers = Pools.of(arguments[0], 4);
        HttpServer server =
            HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        server.createContext("/cart", TracedServer::handle);
        server.setExecutor(handlers);
        server.start();
        Client.load(server.getAddress(), Integer.parseInt(arguments[1]));
        server.stop(1);
        handlers.shutdown();
        pool.shutdown();
    }

    static void handle(HttpExchange exchange) throws IOException {
        int number = Integer.parseInt(exchange.getRequestURI().getPath().split("/")[2]);
        SpanContext request = Span.current().getSpanContext();
        Truth.declare(number, "GET /cart/{id}", request.getTraceId(), request.getSpanId());
        Span inner = GlobalOpenTelemetry.getTracer("test").spanBuilder("inner").startSpan();
        Truth.declare(number + 1, "GET /cart/{id}", request.getTraceId(),
                      inner.getSpanContext().getSpanId());
        Scope scope = inner.makeCurrent();
        CompletableFuture.runAsync(() -> Truth.work(number + 1), pool)
            .thenRunAsync(() -> Truth.burn(number + 1))
            .join();
        scope.close();
        inner.end();
        try (sampler.Span own = sampler.Sampler.span("own")) {
            Truth.declare(number + 2, "GET /cart/{id}", own.traceId(), own.spanId());
            Truth.burn(number + 2);
        }
        Truth.work(number);
        Span.current().updateName("GET /cart/{id}");
        exchange.sendResponseHeaders(204, -1);
        exchange.close();
    }
}
