import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Fills a topic through Kafka's own producer. Arguments: server, topic, count. */
public class Flood {
    public static void main(String[] arguments) {
        Map<String, Object> options = Map.of(
            "bootstrap.servers", arguments[0], "batch.size", 1 << 18, "linger.ms", 20);
        var text = new StringSerializer();
        try (var producer = new KafkaProducer<>(options, text, text)) {
            for (int at = 0, count = Integer.parseInt(arguments[2]); at < count; at++) {
                String user = "u" + at % 997;
                String event = "{\"user\":\"" + user + "\",\"item\":\"i" + at % 11 + "\"}";
                producer.send(new ProducerRecord<>(arguments[1], user, event));
            }
        }
    }
}
