NAME = mri-fhd
# Parboil builds this one with fast maths too.
MATH_FLAGS = -ffast-math
include $(dir $(lastword $(MAKEFILE_LIST)))../common/rules.mk
