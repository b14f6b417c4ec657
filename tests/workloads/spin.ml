let rec fib n = if n < 2 then n else fib (n - 1) + fib (n - 2)
let ( +| ) a b = fib a + b [@@inline never]
let () = print_int (36 +| 1)
