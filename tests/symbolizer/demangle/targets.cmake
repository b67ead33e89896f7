add_library(swift_runtime MODULE ${CMAKE_CURRENT_LIST_DIR}/programs/swift_runtime.c)
set_target_properties(swift_runtime PROPERTIES
    PREFIX "" SUFFIX .so LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
add_dependencies(kprof-tests swift_runtime)
