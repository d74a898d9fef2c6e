import java.lang.reflect.Field;
import java.net.InetAddress;

/**
 * A Java agent that makes "listen on any address" mean loopback. Storm has no setting for the
 * address it listens on, and whoever reaches Nimbus can run code as its user.
 */
public final class Loopback {
    public static void premain(String arguments) throws ReflectiveOperationException {
        Object implementation = open(InetAddress.class, "impl").get(null);
        open(implementation.getClass(), "anyLocalAddress")
            .set(implementation, InetAddress.getLoopbackAddress());
    }

    private static Field open(Class<?> owner, String name) throws NoSuchFieldException {
        Field field = owner.getDeclaredField(name);
        field.setAccessible(true);
        return field;
    }
}
