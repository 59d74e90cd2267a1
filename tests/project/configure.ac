AC_INIT([shop], [1])
AC_PROG_CC
AC_CHECK_FUNCS([strdup no_such_function])
AC_CONFIG_FILES([configured.mk])
AC_OUTPUT
