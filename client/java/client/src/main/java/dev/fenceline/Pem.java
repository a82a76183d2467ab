package dev.fenceline;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.PrivateKey;
import java.security.PublicKey;
import java.security.Signature;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.security.interfaces.RSAKey;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;

/** Reads PEM. Netty's reader accepts a bundle that is cut short, and another certificate's key. */
final class Pem {
  private static final Pattern BLOCK = Pattern.compile("-----BEGIN ([^-]+)-----([^-]+)-----END ");
  private static final int SEQUENCE = 0x30;
  private static final int OCTET_STRING = 4;
  private static final byte[] VERSION_ZERO = {2, 1, 0};

  private Pem() {}

  static X509Certificate[] certificates(CredentialFile file, String text) {
    List<X509Certificate> certificates = new ArrayList<>();
    for (MatchResult block : blocks(file, text, "CERTIFICATE")) {
      try {
        certificates.add(
            (X509Certificate)
                CertificateFactory.getInstance("X.509")
                    .generateCertificate(new ByteArrayInputStream(bytes(block))));
      } catch (GeneralSecurityException | IllegalArgumentException e) {
        throw file.flaw("has a damaged certificate");
      }
    }
    return certificates.toArray(X509Certificate[]::new);
  }

  /** The other half of {@code publicKey}. */
  static PrivateKey privateKey(CredentialFile file, String text, PublicKey publicKey) {
    MatchResult block = blocks(file, text, "PRIVATE KEY").get(0);
    try {
      byte[] pkcs8 =
          block.group(1).equals("PRIVATE KEY") ? bytes(block) : asPkcs8(bytes(block), publicKey);
      PrivateKey key =
          KeyFactory.getInstance(publicKey.getAlgorithm())
              .generatePrivate(new PKCS8EncodedKeySpec(pkcs8));
      if (arePair(key, publicKey)) {
        return key;
      }
    } catch (GeneralSecurityException | IllegalArgumentException e) {
      throw file.flaw("is encrypted, damaged, or not the certificate's key");
    }
    throw file.flaw("is not the certificate's key");
  }

  private static List<MatchResult> blocks(CredentialFile file, String text, String kind) {
    List<MatchResult> all = BLOCK.matcher(text).results().toList();
    List<MatchResult> wanted = all.stream().filter(block -> block.group(1).endsWith(kind)).toList();
    if (all.size() < text.split("-----BEGIN", -1).length - 1) {
      throw file.flaw("is cut short or encrypted");
    }
    if (wanted.isEmpty()) {
      throw file.flaw("has no " + kind + " in PEM format");
    }
    return wanted;
  }

  private static byte[] bytes(MatchResult block) {
    return Base64.getMimeDecoder().decode(block.group(2));
  }

  private static boolean arePair(PrivateKey key, PublicKey publicKey)
      throws GeneralSecurityException {
    if (key instanceof RSAKey rsa && publicKey instanceof RSAKey other) {
      return rsa.getModulus().equals(other.getModulus());
    }
    String algorithm = key.getAlgorithm();
    Signature signature =
        Signature.getInstance(algorithm.equals("EC") ? "SHA256withECDSA" : algorithm);
    signature.initSign(key);
    signature.update((byte) 0);
    byte[] signed = signature.sign();
    signature.initVerify(publicKey);
    signature.update((byte) 0);
    return signature.verify(signed);
  }

  /**
   * The command also takes an "RSA PRIVATE KEY" or "EC PRIVATE KEY". The JDK reads only PKCS #8,
   * which is such a key after its algorithm: the first field of the public key.
   */
  private static byte[] asPkcs8(byte[] key, PublicKey publicKey) {
    byte[] info = publicKey.getEncoded();
    int start = 2 + (info[1] < 0 ? info[1] & 0x7f : 0);
    byte[] algorithm = Arrays.copyOfRange(info, start, start + 2 + info[start + 1]);
    return der(SEQUENCE, VERSION_ZERO, algorithm, der(OCTET_STRING, key));
  }

  private static byte[] der(int tag, byte[]... parts) {
    int length = Arrays.stream(parts).mapToInt(part -> part.length).sum();
    ByteArrayOutputStream value = new ByteArrayOutputStream();
    value.write(tag);
    if (length > 0xff) {
      value.write(0x82);
      value.write(length >> 8);
    } else if (length > 0x7f) {
      value.write(0x81);
    }
    value.write(length);
    Arrays.stream(parts).forEach(value::writeBytes);
    return value.toByteArray();
  }
}
