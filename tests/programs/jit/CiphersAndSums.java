import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.util.*;
import java.util.zip.*;
import javax.crypto.Cipher;
import javax.crypto.spec.*;

/** Ciphers and checksums give the same bytes however their input is cut up, and wherever it lies. */
public class CiphersAndSums {
    static final Random RANDOM = new Random(5);

    static byte[] bytes(int length) {
        byte[] bytes = new byte[length];
        RANDOM.nextBytes(bytes);
        return bytes;
    }

    static byte[] inPieces(Cipher cipher, byte[] input) throws Exception {
        byte[] output = new byte[input.length + 40];
        int done = 0, written = 3;
        for (int step; done < input.length; done += step) {
            step = Math.min(input.length - done, RANDOM.nextInt(RANDOM.nextBoolean() ? 20 : 400));
            written += cipher.update(input, done, step, output, written);
        }
        return Arrays.copyOfRange(output, 3, written + cipher.doFinal(output, written));
    }

    static void cipher(String mode, int keyLength) throws Exception {
        int hash = 0, failures = 0;
        for (int length : new int[] {0, 1, 15, 16, 17, 127, 128, 129, 1000, 9000}) {
            var key = new SecretKeySpec(bytes(keyLength), "AES");
            byte[] plain = bytes(length), nonce = bytes(16);
            // The counter soon carries, through all of its bytes or only the low half.
            Arrays.fill(nonce, length % 2 * 8, 16, (byte) 0xff);
            nonce[15] -= 3;
            var spec = mode.startsWith("GCM") ? new GCMParameterSpec(128, nonce) : mode.startsWith("ECB") ? null : new IvParameterSpec(nonce);
            Cipher cipher = Cipher.getInstance("AES/" + mode);
            cipher.init(Cipher.ENCRYPT_MODE, key, spec);
            byte[] secret = inPieces(cipher, plain);
            hash = hash * 31 + Arrays.hashCode(secret);
            cipher.init(Cipher.DECRYPT_MODE, key, spec);
            if (!Arrays.equals(plain, inPieces(cipher, secret))) failures++;
            int inPlace = cipher.doFinal(secret, 0, secret.length, secret, 0);
            if (!Arrays.equals(plain, 0, length, secret, 0, inPlace)) failures++;
        }
        System.out.println(mode + " " + keyLength + ": " + hash + " failures=" + failures);
    }

    static void chacha(boolean isAuthenticated) throws Exception {
        int hash = 0;
        for (int length = 0; length < 3000; length += 7) {
            byte[] key = bytes(32), nonce = bytes(12), plain = bytes(length);
            // Some counters soon wrap round.
            var spec = isAuthenticated ? new IvParameterSpec(nonce) : new ChaCha20ParameterSpec(nonce, length % 41 - 30);
            Cipher cipher = Cipher.getInstance(isAuthenticated ? "ChaCha20-Poly1305" : "ChaCha20");
            cipher.init(Cipher.ENCRYPT_MODE, new SecretKeySpec(key, "ChaCha20"), spec);
            if (isAuthenticated) {
                // All ones make every carry of the sum.
                byte[] extra = new byte[length];
                Arrays.fill(extra, (byte) -(length % 2));
                cipher.updateAAD(extra);
            }
            hash = hash * 31 + Arrays.hashCode(inPieces(cipher, plain));
        }
        System.out.println("ChaCha20 " + isAuthenticated + ": " + hash);
    }

    public static void main(String[] args) throws Exception {
        for (String mode : List.of("ECB/PKCS5Padding", "CBC/PKCS5Padding", "CTR/NoPadding", "CFB/NoPadding", "GCM/NoPadding")) {
            for (int keyLength = 16; keyLength <= 32; keyLength += 8) cipher(mode, keyLength);
        }
        Cipher other = Cipher.getInstance("DESede/CBC/PKCS5Padding");
        other.init(Cipher.ENCRYPT_MODE, new SecretKeySpec(bytes(24), "DESede"), new IvParameterSpec(bytes(8)));
        System.out.println(Arrays.hashCode(other.doFinal(bytes(100))));

        byte[] data = bytes(40_000);
        ByteBuffer direct = ByteBuffer.allocateDirect(data.length).put(data);
        MessageDigest digest = MessageDigest.getInstance("MD5");
        for (Checksum sum : List.of(new CRC32(), new CRC32C(), new Adler32())) {
            for (int length = 0; length < 39_000; length = length * 2 + 1) {
                sum.update(data, length % 11, length);
                sum.update(length);
                sum.update(direct.limit(length + 7).position(5));
                digest.update(data, 1, length);
            }
            System.out.println(sum.getValue() + " " + HexFormat.of().formatHex(digest.digest()));
        }
        chacha(false);
        chacha(true);
    }
}
