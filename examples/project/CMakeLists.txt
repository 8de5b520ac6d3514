cmake_minimum_required(VERSION 3.20)
project(checksum C)

set(OPTIMIST_PLUGIN "" CACHE FILEPATH "The path of liboptimist_pass.so")
add_compile_options("-fpass-plugin=${OPTIMIST_PLUGIN}")
# With link-time optimization, the linker runs passes too.
add_link_options(-fuse-ld=lld "LINKER:--load-pass-plugin=${OPTIMIST_PLUGIN}")

add_executable(checksum main.c checksum.c)
