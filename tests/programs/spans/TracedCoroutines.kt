import io.opentelemetry.api.GlobalOpenTelemetry
import io.opentelemetry.extension.kotlin.asContextElement
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.async
import kotlinx.coroutines.awaitAll
import kotlinx.coroutines.delay
import kotlinx.coroutines.launch
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.withContext
import kotlinx.coroutines.yield

/** Requests that take turns on a few threads, and hop between dispatchers. */
fun main(arguments: Array<String>) = runBlocking {
    for (number in 1..arguments[0].toInt()) {
        launch(Dispatchers.Default) { handle(number) }
        delay(3)
    }
}

suspend fun handle(number: Int) {
    val span = GlobalOpenTelemetry.getTracer("test").spanBuilder("suspending").startSpan()
    Truth.declare(number, "suspending", span.spanContext.traceId, span.spanContext.spanId)
    withContext(span.asContextElement()) {
        Truth.burn(number)
        delay(2)
        withContext(Dispatchers.IO) { Truth.work(number) }
        List(3) { async { yield().also { Truth.burn(number) } } }.awaitAll()
    }
    span.end()
    Truth.burn(0)
}
