import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.security.GeneralSecurityException;
import java.security.KeyPairGenerator;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.security.spec.AlgorithmParameterSpec;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.Random;
import java.util.zip.Adler32;
import java.util.zip.Checksum;
import java.util.zip.Deflater;
import javax.crypto.Cipher;
import javax.crypto.spec.GCMParameterSpec;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/**
 * Gives equal time to the intrinsics and run-time routines that Stubs leaves out, as far as this
 * JDK has them.
 *
 * <p>Arguments: CPU seconds.
 */
public class Intrinsics {
    interface Job {
        void run() throws Exception;
    }

    static final long TURN_NANOS = 1_000_000;
    static final Random RANDOM = new Random(1);
    static final byte[] BYTES = new byte[2048];
    static final byte[] OUTPUT = new byte[4096];
    static final List<Job> JOBS = new ArrayList<>();
    static volatile Object sink;
    static volatile double number = 0.7;

    static AlgorithmParameterSpec freshParameters(String cipher) {
        byte[] nonce = new byte[cipher.contains("CBC") ? 16 : 12];
        RANDOM.nextBytes(nonce);
        if (cipher.contains("ECB")) {
            return null;
        }
        return cipher.contains("GCM") ? new GCMParameterSpec(128, nonce)
                                      : new IvParameterSpec(nonce);
    }

    static void addCipher(String name, String keyKind, int keySize, int mode) {
        try {
            Cipher cipher = Cipher.getInstance(name);
            SecretKeySpec key = new SecretKeySpec(new byte[keySize], keyKind);
            JOBS.add(() -> {
                cipher.init(mode, key, freshParameters(name));
                cipher.doFinal(BYTES, 0, BYTES.length, OUTPUT);
            });
        } catch (GeneralSecurityException notInThisJdk) {
            sink = notInThisJdk;
        }
    }

    static void addCryptography() {
        addCipher("AES/CBC/NoPadding", "AES", 16, Cipher.ENCRYPT_MODE);
        addCipher("AES/CBC/NoPadding", "AES", 16, Cipher.DECRYPT_MODE);
        addCipher("AES/ECB/NoPadding", "AES", 16, Cipher.ENCRYPT_MODE);
        addCipher("AES/GCM/NoPadding", "AES", 16, Cipher.ENCRYPT_MODE);
        addCipher("ChaCha20-Poly1305", "ChaCha20", 32, Cipher.ENCRYPT_MODE);
        for (String name : new String[] {"SHA-1", "SHA-384", "SHA3-256", "X25519", "ML-KEM"}) {
            try {
                if (name.startsWith("SHA")) {
                    MessageDigest digest = MessageDigest.getInstance(name);
                    JOBS.add(() -> sink = digest.digest(BYTES));
                } else {
                    KeyPairGenerator generator = KeyPairGenerator.getInstance(name);
                    JOBS.add(() -> sink = generator.generateKeyPair());
                }
            } catch (NoSuchAlgorithmException notInThisJdk) {
                sink = notInThisJdk;
            }
        }
    }

    static void addChecksums() throws ReflectiveOperationException {
        List<Checksum> checksums = new ArrayList<>();
        checksums.add(new Adler32());
        try {
            checksums.add(
                (Checksum)Class.forName("java.util.zip.CRC32C").getConstructor().newInstance());
        } catch (ClassNotFoundException notInThisJdk) {
            sink = notInThisJdk;
        }
        for (Checksum checksum : checksums) {
            JOBS.add(() -> checksum.update(BYTES, 0, BYTES.length));
        }
        Deflater deflater = new Deflater();
        JOBS.add(() -> {
            deflater.reset();
            deflater.setInput(BYTES);
            deflater.finish();
            deflater.deflate(OUTPUT);
        });
    }

    static void addArithmetic() {
        BigInteger a = new BigInteger(1024, RANDOM).setBit(0);
        BigInteger b = new BigInteger(1000, RANDOM);
        JOBS.add(() -> sink = b.modPow(BigInteger.valueOf(65537), a));
        JOBS.add(() -> sink = a.multiply(b).pow(2).shiftLeft(77).shiftRight(13));
        JOBS.add(() -> sink = Math.cos(number) + Math.tan(number) + Math.sin(number * 1e22));
        JOBS.add(() -> sink = Math.exp(number) + Math.log10(number) + 1e9 % number);
        JOBS.add(() -> sink = Math.tanh(number) + Math.cbrt(number) + (long)(number / 0));
        JOBS.add(() -> sink = System.currentTimeMillis());
    }

    static void addArraysAndStrings() {
        byte[] same = BYTES.clone();
        int[] ints = RANDOM.ints(300).toArray();
        long[] longs = new long[500];
        Object[] objects = new Object[500];
        Arrays.fill(objects, "text");
        String[] strings = new String[500];
        byte[] encoded = Base64.getEncoder().encode(BYTES);
        String text = new String(encoded, StandardCharsets.ISO_8859_1);
        JOBS.add(() -> sink = Arrays.equals(BYTES, same) ? Arrays.hashCode(ints) : 0);
        JOBS.add(() -> Arrays.sort(ints.clone()));
        JOBS.add(() -> Arrays.fill(OUTPUT, (byte)1));
        JOBS.add(() -> System.arraycopy(longs, 0, longs, 1, longs.length - 1));
        JOBS.add(() -> System.arraycopy(objects, 0, strings, 0, objects.length));
        JOBS.add(() -> sink = objects.clone());
        JOBS.add(() -> sink = new int[8][8][8]);
        JOBS.add(() -> sink = new Object().hashCode());
        JOBS.add(() -> sink = Base64.getDecoder().decode(encoded));
        JOBS.add(() -> sink = text.indexOf("not there") + text.compareTo(text.substring(0, 2000)));
        JOBS.add(() -> sink = text.getBytes(StandardCharsets.UTF_8));
    }

    static void takeTurn(Job job) throws Exception {
        long end = System.nanoTime() + TURN_NANOS;
        while (System.nanoTime() < end) {
            for (int i = 0; i < 4; i++) {
                job.run();
            }
        }
    }

    public static void main(String[] args) throws Exception {
        RANDOM.nextBytes(BYTES);
        addCryptography();
        addChecksums();
        addArithmetic();
        addArraysAndStrings();
        CpuBudget budget = CpuBudget.ofThread(args[0]);
        while (budget.remains()) {
            for (Job job : JOBS) {
                takeTurn(job);
            }
        }
    }
}
