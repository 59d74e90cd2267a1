NAME = cutcp
# Parboil's CUDA calls the approximate rsqrtf, which is what this makes of 1 / sqrtf.
MATH_FLAGS = -ffast-math
include $(dir $(lastword $(MAKEFILE_LIST)))../common/rules.mk
