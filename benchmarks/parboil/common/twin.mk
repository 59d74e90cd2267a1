# Builds $(NAME) from the hand-written $(NAME).cu beside the Makefile, in the current folder.
HERE := $(dir $(firstword $(MAKEFILE_LIST)))
COMMON := $(dir $(lastword $(MAKEFILE_LIST)))

NVCC ?= nvcc
ARCH ?= -arch=native

.PHONY: $(NAME) clean
$(NAME): $(HERE)$(NAME).cu $(COMMON)parboil.c
	$(NVCC) -O3 -std=c++17 $(ARCH) $(MATH_FLAGS) -I$(COMMON) -o $@ $^

clean:
	rm -f $(NAME)
