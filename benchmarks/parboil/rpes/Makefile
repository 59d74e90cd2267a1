NAME = rpes
# Parboil's CUDA calls the fast intrinsics __expf and __fdividef.
MATH_FLAGS = -ffast-math
include $(dir $(lastword $(MAKEFILE_LIST)))../common/rules.mk
