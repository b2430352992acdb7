import java.nio.charset.StandardCharsets;
import java.util.Locale;
import org.deidentifier.arx.*;
import org.deidentifier.arx.criteria.*;
import org.deidentifier.arx.metric.Metric;

/** One file-to-file ARX run with its fastest Loss measure. Prints one line of JSON. */
public class ArxRun {
    public static void main(String[] args) throws Exception {
        String file = args[0], hierarchies = args[2], method = args[4], sensitive = args[6], out = args[9];
        char separator = args[1].charAt(0);
        String[] quasi = args[3].split(",");
        int k = Integer.parseInt(args[5]), l = Integer.parseInt(args[7]);
        int limitSeconds = Integer.parseInt(args[8]);

        Data data = Data.create(file, StandardCharsets.UTF_8, separator);
        DataHandle input = data.getHandle();
        for (int column = 0; column < input.getNumColumns(); column++) {
            data.getDefinition().setAttributeType(input.getAttributeName(column), AttributeType.IDENTIFYING_ATTRIBUTE);
        }
        for (String name : quasi) {
            data.getDefinition().setAttributeType(name,
                AttributeType.Hierarchy.create(hierarchies.replace("{}", name), StandardCharsets.UTF_8, ';'));
        }
        if (method.equals("assess")) {
            System.out.println("{\"risk\": " + input.getRiskEstimator().getSampleBasedReidentificationRisk().getAverageRisk() + "}");
            return;
        }

        boolean local = method.equals("local");
        ARXConfiguration config = ARXConfiguration.create();
        config.addPrivacyModel(new KAnonymity(k));
        if (l > 1) {
            data.getDefinition().setAttributeType(sensitive, AttributeType.SENSITIVE_ATTRIBUTE);
            config.addPrivacyModel(new DistinctLDiversity(sensitive, l));
        }
        config.setSuppressionLimit(local ? 0.99 : 0.05);
        config.setQualityModel(Metric.createPrecomputedLossMetric(1d, local ? 0d : 0.5d, Metric.AggregateFunction.ARITHMETIC_MEAN));
        if (limitSeconds > 0) {
            config.setAlgorithm(ARXConfiguration.AnonymizationAlgorithm.BEST_EFFORT_GENETIC);
            config.setHeuristicSearchTimeLimit(limitSeconds * 1000);
            config.setHeuristicSearchStepLimit(Integer.MAX_VALUE);
            config.setGeneticAlgorithmIterations(Integer.MAX_VALUE);
        } else {
            config.setAlgorithm(ARXConfiguration.AnonymizationAlgorithm.OPTIMAL);
        }

        long start = System.nanoTime();
        ARXResult result = new ARXAnonymizer().anonymize(data, config);
        DataHandle output = result.getOutput(false);
        if (local) {
            result.optimizeIterativeFast(output, 0.01);
        }
        double seconds = (System.nanoTime() - start) / 1e9;
        output.save(out, separator);
        System.out.println(String.format(Locale.ROOT, "{\"search_seconds\": %.3f}", seconds));
    }
}
