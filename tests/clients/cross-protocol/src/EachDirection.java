import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Runs a test once for each ordered pair of different protocols. */
@Target(ElementType.METHOD)
@Retention(RetentionPolicy.RUNTIME)
@ParameterizedTest(name = "{0} to {1}")
@CsvSource({"AMQP, JMS", "AMQP, STOMP", "JMS, AMQP", "JMS, STOMP", "STOMP, AMQP", "STOMP, JMS"})
@interface EachDirection {
}
