module physics
contains
  subroutine relax(x, rounds)
    real(8), intent(inout) :: x
    integer, intent(in) :: rounds
    integer :: i
    do i = 1, rounds
      x = sqrt(x * x + 1.0d0) / 1.5d0 + 0.25d0  ! line:relax
    end do
  end subroutine
end module

program spin
  use physics
  real(8) :: x = 2.0d0
  call relax(x, 20000000)
  print *, x
end program
