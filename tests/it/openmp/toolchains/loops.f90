! flang's three kinds of loop, and a generic kernel with sequential code between its regions.
! PRINTS: 5050 10100 5050 6050
! SPMD
! WITH: --target gfx90a
! WITH: OMP_NUM_TEAMS=1 OMP_TEAMS_THREAD_LIMIT=20 --target gfx1100 -- -g
program loops
  implicit none
  integer :: x(100), y(100), z(100), i, factor, total, calls
  calls = 0
  total = 0
  !$omp target map(from: x, y) map(tofrom: calls)
  !$omp parallel do
  do i = 1, 100
    x(i) = i
  end do
  calls = calls + 1
  factor = calls + 1
  !$omp parallel do
  do i = 1, 100
    y(i) = factor * x(101 - i)
  end do
  !$omp end target
  !$omp target teams distribute parallel do reduction(+: total)
  do i = 1, 100
    total = total + x(i)
  end do
  !$omp target teams distribute map(from: z)
  do i = 1, 100
    z(i) = x(i) + 10 * calls
  end do
  print '(i0, 3(1x, i0))', sum(x), sum(y), total, sum(z)
end program
