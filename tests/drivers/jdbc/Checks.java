import com.zaxxer.hikari.HikariDataSource;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Savepoint;
import java.sql.Statement;
import java.sql.Timestamp;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.OffsetDateTime;
import java.util.List;
import org.postgresql.PGConnection;
import org.postgresql.copy.CopyOut;

/** Drives Tideline with pgJDBC. ../test_programs.py describes the modes. */
public final class Checks {
    private static final String READ = "SELECT ts() FROM orders";

    private interface Action {
        void run() throws SQLException;
    }

    private static void equal(Object got, Object want) {
        if (!want.equals(got)) {
            throw new AssertionError("got " + got + ", want " + want);
        }
    }

    private static String sqlState(Action action) {
        try {
            action.run();
        } catch (SQLException refusal) {
            return refusal.getSQLState();
        }
        throw new AssertionError("it succeeded");
    }

    private static PreparedStatement bind(Connection connection, String text, Object... values)
            throws SQLException {
        PreparedStatement statement = connection.prepareStatement(text);
        for (int i = 0; i < values.length; i++) {
            statement.setObject(i + 1, values[i]);
        }
        return statement;
    }

    private static long ts(Connection connection, String text, Object... values)
            throws SQLException {
        try (PreparedStatement statement = bind(connection, text, values);
                ResultSet row = statement.executeQuery()) {
            equal(row.next(), true);
            return row.getLong("ts");
        }
    }

    /** A read that is only serializable would be at 30. */
    private static void checkStaysStrict(Connection connection) throws SQLException {
        int found = connection.getTransactionIsolation();
        for (int level : List.of(Connection.TRANSACTION_SERIALIZABLE, found)) {
            connection.setTransactionIsolation(level);
            equal(ts(connection, READ), 25L);
        }
    }

    private static void checkTransaction(Connection connection) throws SQLException {
        bind(connection, "SET timeline = team").execute();
        connection.setAutoCommit(false);
        connection.setReadOnly(true);
        equal(ts(connection, READ), 25L);
        Savepoint savepoint = connection.setSavepoint();
        ts(connection, "SELECT finalize(?, ?)", 26, "steps");
        connection.rollback(savepoint);
        connection.releaseSavepoint(savepoint);
        equal(ts(connection, READ), 25L);
        connection.commit();
        equal(ts(connection, READ), 26L);
        connection.setAutoCommit(true);
        connection.setReadOnly(false);
        bind(connection, "RESET timeline").execute();
    }

    /** After five runs pgJDBC prepares a statement, and asks for binary results. */
    private static void checkParameters(Connection connection) throws SQLException {
        for (long ts = 10; ts < 20; ts++) {
            equal(ts(connection, READ + " AS OF ?", ts), ts);
        }
        equal(sqlState(() -> ts(connection, READ + " AS OF ?", 7L)), "72000");
        long midnight = 1590969600000L;
        for (Object value : List.<Object>of(midnight, new BigDecimal(midnight), "2020-06-01",
                new Timestamp(midnight), LocalDate.parse("2020-06-01"),
                LocalDateTime.parse("2020-06-01T00:00"),
                OffsetDateTime.parse("2020-06-01T09:00+09:00"))) {
            for (int run = 0; run < 7; run++) {
                equal(ts(connection, "SELECT ts() FROM events AS OF ?", value), midnight);
            }
        }
    }

    private static void checkBatchAndNotice(Connection connection) throws SQLException {
        PreparedStatement advance = connection.prepareStatement("ADVANCE COLLECTION orders TO ?");
        for (long upper = 32; upper <= 40; upper++) {
            advance.setLong(1, upper);
            advance.addBatch();
        }
        equal(advance.executeBatch().length, 9);
        Statement create = connection.createStatement();
        create.execute("CREATE TIMELINE IF NOT EXISTS team");
        equal(create.getWarnings().getMessage().contains("already exists"), true);
    }

    private static void checkCancel(Connection connection) throws SQLException {
        PreparedStatement read = bind(connection, "SELECT ts() FROM late AS OF 20");
        read.setQueryTimeout(1);
        equal(sqlState(read::execute), "57014");
    }

    private static void checkStreams(Connection connection, Connection other) throws SQLException {
        connection.setAutoCommit(false);
        try (Statement statement = connection.createStatement()) {
            statement.setFetchSize(1);
            ResultSet rows = statement.executeQuery("SHOW COLLECTIONS");
            for (String name : List.of("events", "late", "orders")) {
                equal(rows.next() ? rows.getString("name") : null, name);
            }
            equal(rows.next(), false);
            rows = statement.executeQuery("SUBSCRIBE TO orders");
            equal(rows.next() ? rows.getLong("upper") : null, 40L);
            bind(other, "ADVANCE COLLECTION orders TO 41").execute();
            equal(rows.next() ? rows.getLong("upper") : null, 41L);
        }
        connection.setAutoCommit(true);

        PGConnection own = connection.unwrap(PGConnection.class);
        CopyOut copy = own.getCopyAPI().copyOut("COPY (SUBSCRIBE TO orders) TO STDOUT");
        equal(new String(copy.readFromCopy(), StandardCharsets.UTF_8).split("\t")[3], "41");
        own.cancelQuery();
        equal(sqlState(copy::readFromCopy), "57014");
        equal(connection.isValid(0), true);
    }

    private static void checkPool(String url) throws SQLException {
        try (HikariDataSource pool = new HikariDataSource()) {
            pool.setJdbcUrl(url + "&ApplicationName=pooled");
            pool.setMaximumPoolSize(1);
            pool.setConnectionInitSql("SET timeline = team");
            try (Connection connection = pool.getConnection()) {
                equal(ts(connection, READ), 26L);
                equal(connection.getSchema(), "public");
                equal(connection.getClientInfo("ApplicationName"), "pooled");
                ResultSet row = bind(connection, READ).executeQuery();
                equal(row.getMetaData().getColumnType(1), java.sql.Types.BIGINT);
                equal(row.getMetaData().getColumnTypeName(4), "bool");
            }
        }
    }

    private static void session(String url) throws SQLException {
        try (Connection connection = DriverManager.getConnection(url);
                Connection other = DriverManager.getConnection(url)) {
            checkStaysStrict(connection);
            checkTransaction(connection);
            checkParameters(connection);
            checkBatchAndNotice(connection);
            checkCancel(connection);
            checkStreams(connection, other);
        }
        checkPool(url);
        System.out.println("passed");
    }

    private static void keep(String url, String collection) throws SQLException, IOException {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        try (Connection connection = DriverManager.getConnection(url);
                Connection subscriber = DriverManager.getConnection(url)) {
            bind(connection, "SET timeline = team").execute();
            connection.setAutoCommit(false);
            subscriber.setAutoCommit(false);
            PreparedStatement subscribe = bind(subscriber, "SUBSCRIBE TO ?", collection);
            subscribe.setFetchSize(1);
            ResultSet rows = subscribe.executeQuery();
            for (String upper = input.readLine(); upper != null; upper = input.readLine()) {
                bind(connection, "ADVANCE COLLECTION " + collection + " TO ?", upper).execute();
                do {
                    equal(rows.next(), true);
                } while (!rows.getString("upper").equals(upper));
                System.out.println(ts(connection, READ));
            }
            connection.commit();
            System.out.println(ts(connection, READ));
        }
    }

    private static int pid(Connection connection) throws SQLException {
        return connection.unwrap(PGConnection.class).getBackendPID();
    }

    private static void doubt(String url, String statement) throws SQLException {
        try (HikariDataSource pool = new HikariDataSource()) {
            pool.setJdbcUrl(url);
            pool.setMaximumPoolSize(1);
            int before;
            String code;
            try (Connection connection = pool.getConnection()) {
                before = pid(connection);
                code = sqlState(bind(connection, statement)::execute);
            }
            try (Connection connection = pool.getConnection()) {
                System.out.println(code + " " + (before == pid(connection)));
            }
        }
    }

    private static void login(String url) throws SQLException {
        try (Connection connection = DriverManager.getConnection(url);
                ResultSet rows = bind(connection, "SELECT current_user").executeQuery()) {
            equal(rows.next(), true);
            System.out.println(rows.getString(1));
        }
    }

    public static void main(String[] arguments) throws SQLException, IOException {
        if (arguments[0].equals("login")) {
            login("jdbc:" + arguments[1]);
            return;
        }
        String url = "jdbc:postgresql://" + arguments[1] + "/x?user=app";
        switch (arguments[0]) {
            case "keep" -> keep(url, arguments[2]);
            case "doubt" -> doubt(url, arguments[2]);
            default -> session(url + "&targetServerType=primary&hostRecheckSeconds=0");
        }
    }
}
