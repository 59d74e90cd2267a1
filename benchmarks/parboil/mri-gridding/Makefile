NAME = mri-gridding
# No fast maths, though Parboil's CUDA calls __fdividef: an approximate quotient would move samples.
include $(dir $(lastword $(MAKEFILE_LIST)))../common/rules.mk
