NAME = sad
include $(dir $(lastword $(MAKEFILE_LIST)))../../common/twin.mk
