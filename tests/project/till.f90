program till
  use iso_c_binding
  interface
    subroutine add_tax(bill) bind(c)
      import
      integer(c_int) :: bill(100)
    end subroutine
  end interface
  integer(c_int) :: bill(100) = 41
  call add_tax(bill)
  print '(I0)', bill(100)
end program
