CFLAGS = -O2 -Wall -Werror -fPIC -MMD -MP

shop: main.o libprice.a libtax.so
	$(CC) main.o -L. -lprice -ltax -Wl,-rpath,'$$ORIGIN' -o $@

libprice.a: price.o
	$(AR) rcs $@ $^

libtax.so: tax.o
	$(CC) -shared $^ -o $@

-include *.d
