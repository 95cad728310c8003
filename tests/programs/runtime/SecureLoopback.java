import com.sun.net.httpserver.*;
import java.io.*;
import java.net.*;
import java.net.http.*;
import java.nio.file.*;
import java.security.KeyStore;
import java.util.zip.*;
import javax.net.ssl.*;

/** HTTPS on 127.0.0.1, with a compressed body. */
public class SecureLoopback {
    static final String PASSWORD = "for-this-test";

    static SSLContext selfSigned() throws Exception {
        Path store = Files.createTempDirectory("keys").resolve("store.p12");
        new ProcessBuilder(System.getProperty("java.home") + "/bin/keytool", "-genkeypair", "-keyalg", "EC", "-dname",
                "CN=test", "-ext", "san=ip:127.0.0.1", "-storepass", PASSWORD, "-keystore", store.toString())
                .start().waitFor();
        KeyStore keys = KeyStore.getInstance(store.toFile(), PASSWORD.toCharArray());
        Files.delete(store);
        Files.delete(store.getParent());
        var own = KeyManagerFactory.getInstance("PKIX");
        own.init(keys, PASSWORD.toCharArray());
        var trusted = TrustManagerFactory.getInstance("PKIX");
        trusted.init(keys);
        SSLContext context = SSLContext.getInstance("TLS");
        context.init(own.getKeyManagers(), trusted.getTrustManagers(), null);
        return context;
    }

    public static void main(String[] args) throws Exception {
        SSLContext context = selfSigned();
        HttpsServer server = HttpsServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
        server.setHttpsConfigurator(new HttpsConfigurator(context));
        server.createContext("/", exchange -> {
            exchange.sendResponseHeaders(200, 0);
            try (var body = new GZIPOutputStream(exchange.getResponseBody())) {
                body.write(exchange.getRequestURI().getPath().repeat(10_000).getBytes());
            }
        });
        server.start();
        try (HttpClient client = HttpClient.newBuilder().sslContext(context).proxy(HttpClient.Builder.NO_PROXY).build()) {
            URI address = URI.create("https://127.0.0.1:" + server.getAddress().getPort() + "/echo");
            var response = client.send(HttpRequest.newBuilder(address).build(), HttpResponse.BodyHandlers.ofByteArray());
            String body = new String(new GZIPInputStream(new ByteArrayInputStream(response.body())).readAllBytes());
            System.out.println(response.sslSession().orElseThrow().getProtocol() + " " + body.length() + " " + body.hashCode());
        } finally {
            server.stop(0);
        }
    }
}
