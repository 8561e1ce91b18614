import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;

/** Fills, updates and queries an H2 database in memory. */
public class Ledger {
    static final int ACCOUNTS = 500;
    static final int PAYMENTS = 20_000;
    static volatile long sink;

    static void pay(Connection database) throws SQLException {
        try (PreparedStatement record =
                 database.prepareStatement("insert into payment values (?, ?, ?)");
             PreparedStatement credit = database.prepareStatement(
                 "update account set balance = balance + ? where id = ?")) {
            for (int id = 0; id < PAYMENTS; id++) {
                int account = id * 31 % ACCOUNTS;
                record.setInt(1, id);
                record.setInt(2, account);
                record.setInt(3, id % 97);
                record.executeUpdate();
                credit.setInt(1, id % 97);
                credit.setInt(2, account);
                credit.executeUpdate();
            }
        }
    }

    static void report(Statement statement, int minimum) throws SQLException {
        String query = "select name, sum(amount) from account join payment on account.id = account"
                       + " where amount > " + minimum + " group by name order by 2 desc";
        try (ResultSet rows = statement.executeQuery(query)) {
            while (rows.next()) {
                sink += rows.getLong(2);
            }
        }
    }

    public static void main(String[] args) throws Exception {
        Class.forName("org.h2.Driver");
        try (Connection database =
                 DriverManager.getConnection("jdbc:h2:mem:;DB_CLOSE_ON_EXIT=FALSE");
             Statement statement = database.createStatement()) {
            statement.execute(
                "create table account (id int primary key, name varchar, balance int)");
            statement.execute("create table payment (id int primary key, account int, amount int)");
            statement.execute("insert into account select x, concat('name ', x), 0"
                              + " from system_range(0, " + ACCOUNTS + ")");
            pay(database);
            for (int minimum = 0; minimum < 20; minimum++) {
                report(statement, minimum);
            }
        }
    }
}
