import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.SpanContext;
import java.net.InetSocketAddress;
import java.time.Duration;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;
import reactor.netty.DisposableServer;
import reactor.netty.http.server.HttpServer;

/** Requests that share Netty's event loops and hop between Reactor's schedulers. Needs Maven. */
public class TracedReactor {
    public static void main(String[] arguments) throws Exception {
        DisposableServer server =
            HttpServer.create()
                .host("127.0.0.1")
                .handle((request, response) -> handle(request.uri()).then(response.send()))
                .bindNow();
        Client.load(new InetSocketAddress("127.0.0.1", server.port()),
                    Integer.parseInt(arguments[0]));
        server.disposeNow();
    }

    static Mono<Void> handle(String path) {
        int number = Integer.parseInt(path.split("/")[2]);
        SpanContext request = Span.current().updateName("reactive").getSpanContext();
        Truth.declare(number, "reactive", request.getTraceId(), request.getSpanId());
        Truth.burn(number);
        return Mono.delay(Duration.ofMillis(2))
            .doOnNext(tick -> Truth.burn(number))
            .publishOn(Schedulers.boundedElastic())
            .doOnNext(tick -> Truth.work(number))
            .thenMany(Flux.range(0, 3))
            .flatMap(
                part
                -> Mono.fromRunnable(() -> Truth.burn(number)).subscribeOn(Schedulers.parallel()))
            .then();
    }
}
