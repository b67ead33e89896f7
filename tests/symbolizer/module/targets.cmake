add_executable(kprof-frames ${CMAKE_CURRENT_LIST_DIR}/programs/frames.c)
target_link_libraries(kprof-frames PRIVATE kp_symbolizer)
