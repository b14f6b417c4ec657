import java.util.*;
import java.util.regex.*;
import java.util.stream.*;
import java.util.zip.*;

/** Three seconds of what a Java service does: streams, maps, strings, patterns and zlib. */
public class Orders {
  record Order(String customer, List<Integer> amounts) {}

  static final Pattern NUMBER = Pattern.compile("\\d+");

  static int numberOf(Order order) {
    Matcher matcher = NUMBER.matcher(order.customer());
    return matcher.find() ? Integer.parseInt(matcher.group()) : 0;
  }

  static int serve() {
    List<Order> orders =
        IntStream.range(0, 2000)
            .mapToObj(i -> new Order("customer " + i * 7919 % 1000, Collections.nCopies(i % 10, i)))
            .sorted(Comparator.comparing(Order::customer))
            .collect(Collectors.toList());
    Map<Integer, Long> counts =
        orders.stream().collect(Collectors.groupingBy(Orders::numberOf, Collectors.counting()));
    Deflater packer = new Deflater(1);
    packer.setInput(orders.toString().getBytes());
    packer.finish();
    int size = packer.deflate(new byte[1 << 16]);
    packer.end();
    return size + counts.size();
  }

  public static void main(String[] arguments) {
    long sum = 0;
    for (long until = System.nanoTime() + 3_000_000_000L; System.nanoTime() < until; ) sum += serve();
    System.out.println(sum);
  }
}
