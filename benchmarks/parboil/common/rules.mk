# Builds $(NAME) from the $(NAME).c beside the Makefile, in the current folder, which need not be that one.
# `make CC=cc` ignores the directives and gives the sequential program.
HERE := $(dir $(firstword $(MAKEFILE_LIST)))
COMMON := $(dir $(lastword $(MAKEFILE_LIST)))

ifeq ($(origin CC),default)
CC = hicupy-cc
endif
CFLAGS ?= -O3

# Always rebuilt, because make cannot see that CC or the back end has changed.
.PHONY: $(NAME) clean
$(NAME): $(HERE)$(NAME).c $(COMMON)parboil.c
	$(CC) $(CPPFLAGS) $(CFLAGS) $(MATH_FLAGS) -I$(COMMON) $(LDFLAGS) -o $@ $^ -lm

clean:
	rm -f $(NAME)
