NAME = cp
# No fast maths: Parboil builds this one without, and calls no fast intrinsic.
include $(dir $(lastword $(MAKEFILE_LIST)))../common/rules.mk
