package sampler.otel;

import io.opentelemetry.sdk.autoconfigure.spi.AutoConfigurationCustomizer;
import io.opentelemetry.sdk.autoconfigure.spi.AutoConfigurationCustomizerProvider;

/** What OpenTelemetry's Java agent, or the SDK's autoconfiguration, finds in this jar. */
public final class Extension implements AutoConfigurationCustomizerProvider {
    @Override
    public void customize(AutoConfigurationCustomizer customizer) {
        SamplerOtel.followContext();
        customizer.addSamplerCustomizer((sampler, settings) -> new MarkingSampler(sampler))
            .addTracerProviderCustomizer(
                (builder, settings) -> builder.addSpanProcessor(new RequestProcessor()));
    }

    /** Last, so that it sees what the other extensions' samplers have decided. */
    @Override
    public int order() {
        return Integer.MAX_VALUE;
    }
}
