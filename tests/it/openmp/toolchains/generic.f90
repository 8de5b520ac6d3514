! A Fortran kernel that stays generic needs wrappers, and its variables off the main thread's stack.
! PRINTS: 15250
! WITH: --target gfx90a
! WITH: OMP_TEAMS_THREAD_LIMIT=20 --target gfx1100
module steps
  implicit none
contains
  subroutine scale(x)
    !$omp declare target
    integer :: x(100), factors(2), i
    factors(1) = 3
    factors(2) = 3
    !$omp parallel do
    do i = 1, 100
      x(i) = x(i) * factors(1 + mod(i, 2))
    end do
  end subroutine
end module

program generic
  use steps
  implicit none
  interface
    subroutine omp_set_num_threads(threads) bind(c)
      !$omp declare target
      integer, value :: threads
    end subroutine
  end interface
  integer :: x(100), i
  !$omp target map(from: x)
  call omp_set_num_threads(64)
  !$omp parallel do
  do i = 1, 100
    x(i) = i
  end do
  call scale(x)
  !$omp parallel do
  do i = 1, 100
    x(i) = x(i) + 1
  end do
  !$omp end target
  print '(i0)', sum(x)
end program
