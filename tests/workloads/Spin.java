public class Spin {
  static int hotMethod(int seed) {
    for (int i = 0; i < 100000; i++) seed = (seed * 31 + i) ^ (seed >>> 7);
    return seed;
  }

  public static void main(String[] arguments) {
    int seed = 1;
    for (int i = 0; i < 6000; i++) seed = hotMethod(seed);
    System.out.println(seed);
  }
}
