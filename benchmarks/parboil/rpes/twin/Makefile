NAME = rpes
# Parboil's CUDA calls the fast intrinsics __expf and __fdividef.
MATH_FLAGS = --use_fast_math
include $(dir $(lastword $(MAKEFILE_LIST)))../../common/twin.mk
