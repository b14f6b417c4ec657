// Spends 1:3 on two lines of `ratio`, or with the argument `inlined`, all its time in an inlined
// method. A second argument gives the seconds.
public class Lines {
  static volatile long result;

  static long ratio(int rounds) {
    long x = result;
    for (int i = 0; i < rounds; i++) x = x * x + i; // line:one
    for (int i = 0; i < 3 * rounds; i++) x = x * x + i; // line:three
    return x;
  }

  static long step(long x, long y) {
    return (x * x + y) % (y | 1) + x * x * x; // line:step
  }

  static long inlined(int rounds) {
    long x = result;
    for (int i = 0; i < rounds; i++) x = step(x, x >>> 9); // line:call
    return x;
  }

  public static void main(String[] arguments) {
    boolean isRatio = arguments[0].equals("ratio");
    double seconds = arguments.length > 1 ? Double.parseDouble(arguments[1]) : 1.5;
    for (int i = 0; i < 20_000; i++) result = isRatio ? ratio(100) : inlined(100);
    long end = System.nanoTime() + (long) (seconds * 1e9);
    for (long now; (now = System.nanoTime()) < end;) {
      // Turns of one length could fall in step with the sampling, and skew the shares.
      final int rounds = 50_000 + Math.floorMod(now, 100_000);
      result = isRatio ? ratio(rounds) : inlined(rounds);
    }
  }
}
