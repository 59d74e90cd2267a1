NAME = cp
include $(dir $(lastword $(MAKEFILE_LIST)))../../common/rules.mk
