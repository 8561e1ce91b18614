import java.lang.reflect.Method;
import java.math.BigInteger;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.util.Base64;
import java.util.function.IntUnaryOperator;
import java.util.zip.CRC32;
import javax.crypto.Cipher;
import javax.crypto.NullCipher;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/**
 * Lives where walkers lose the caller: intrinsic stubs, dispatch stubs, exceptions and prologues.
 *
 * <p>Arguments: CPU seconds, and optionally "no-cipher".
 */
public class Stubs {
    static final IntUnaryOperator[] OPERATORS = {x -> x + 1, x -> x * 3,  x -> x ^ 5,
                                                 x -> x - 7, x -> x << 1, x -> x >> 1};
    static volatile long sink;

    final byte[] bytes = new byte[16384];
    final byte[] byteCopies = new byte[16384];
    final Object[] objects = new Object[4096];
    final Object[] objectCopies = new Object[4096];
    final BigInteger big = BigInteger.ONE.shiftLeft(2000).subtract(BigInteger.valueOf(12345));
    final Method abs = Math.class.getMethod("abs", int.class);
    final Cipher aes;
    final MessageDigest[] digests = {MessageDigest.getInstance("MD5"),
                                     MessageDigest.getInstance("SHA-256"),
                                     MessageDigest.getInstance("SHA-512")};

    Stubs(boolean hasCipher) throws GeneralSecurityException, NoSuchMethodException {
        aes = hasCipher ? Cipher.getInstance("AES/CTR/NoPadding") : new NullCipher();
        byte[] zeros = new byte[16];
        aes.init(Cipher.ENCRYPT_MODE, new SecretKeySpec(zeros, "AES"), new IvParameterSpec(zeros));
    }

    void copyArrays() {
        for (int i = 0; i < 20; i++) {
            System.arraycopy(bytes, 0, byteCopies, 0, bytes.length);
            System.arraycopy(objects, 0, objectCopies, 0, objects.length);
        }
    }

    void dispatch() {
        int value = 0;
        for (int i = 0; i < 6000; i++) {
            value = OPERATORS[i % OPERATORS.length].applyAsInt(value);
        }
        sink += value;
    }

    void calculate() {
        double sum = 0;
        for (int i = 0; i < 500; i++) {
            sum += Math.pow(i, 1.3) + Math.sin(i) + Math.log(i + 1);
        }
        for (int i = 0; i < 10; i++) {
            sum += big.multiply(big).bitLength();
        }
        sink += (long)sum;
    }

    void readClock() {
        for (int i = 0; i < 500; i++) {
            sink += System.nanoTime();
        }
    }

    static void fail(int depth) {
        if (depth == 0) {
            throw new IllegalStateException();
        }
        fail(depth - 1);
    }

    void throwAndCatch() {
        for (int i = 0; i < 10; i++) {
            try {
                fail(5);
            } catch (IllegalStateException expected) {
                sink++;
            }
        }
    }

    void reflect() throws ReflectiveOperationException {
        for (int i = 0; i < 300; i++) {
            sink += (Integer)abs.invoke(null, i);
        }
    }

    void digest() {
        for (int i = 0; i < 10; i++) {
            CRC32 crc = new CRC32();
            crc.update(bytes, 0, bytes.length);
            sink += crc.getValue();
        }
        for (MessageDigest digest : digests) {
            digest.update(bytes);
        }
    }

    void encode() throws GeneralSecurityException {
        aes.update(bytes, 0, bytes.length, byteCopies);
        sink += Base64.getEncoder().encode(bytes).length;
    }

    public static void main(String[] args) throws Exception {
        Stubs stubs = new Stubs(args.length < 2 || !args[1].equals("no-cipher"));
        CpuBudget budget = CpuBudget.ofThread(args[0]);
        while (budget.remains()) {
            stubs.copyArrays();
            stubs.dispatch();
            stubs.calculate();
            stubs.readClock();
            stubs.throwAndCatch();
            stubs.reflect();
            stubs.digest();
            stubs.encode();
        }
    }
}
