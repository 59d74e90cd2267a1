NAME = sgemm
include $(dir $(lastword $(MAKEFILE_LIST)))../../common/twin.mk
