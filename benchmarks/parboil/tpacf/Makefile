NAME = tpacf
# The first bins are a few f32 steps wide, so a fused multiply-add would move pairs between them.
MATH_FLAGS = -ffp-contract=off
include $(dir $(lastword $(MAKEFILE_LIST)))../common/rules.mk
