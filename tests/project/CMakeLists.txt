cmake_minimum_required(VERSION 3.21)
project(shop C CXX)

add_library(price STATIC price.c)
add_library(tax SHARED tax.c)
add_executable(shop main.c)
target_link_libraries(shop price tax)

add_executable(till till.cpp tax.c)
