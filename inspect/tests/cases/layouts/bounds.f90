module cells
  type parent
    real(8) :: mass
    integer(1) :: kind
  end type
  type, extends(parent) :: cell
    integer(1) :: flag
    real(8) :: pos(3)
    real(4) :: grid(-1:2, 3)
    integer(2) :: count
    real(8) :: spin
    character(len=8) :: label
    integer :: none(3:1)
  end type
  type, extends(parent) :: best
    real(8) :: pos(3)
    real(4) :: grid(-1:2, 3)
    real(8) :: spin
    integer :: none(3:1)
    integer(2) :: count
    character(len=8) :: label
    integer(1) :: flag
  end type
end module

program sizes
  use cells
  type(cell) :: c
  type(best) :: b
  print *, sizeof(c), sizeof(b), sizeof(c%pos), sizeof(c%grid), sizeof(c%label), sizeof(c%none)
end
