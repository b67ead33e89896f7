find_package(PkgConfig REQUIRED)
pkg_check_modules(criterion REQUIRED IMPORTED_TARGET criterion)

# The model kernels. They need no Criterion, so that whole programs can run on them too.
file(GLOB_RECURSE model_sources CONFIGURE_DEPENDS model/*.c)
list(FILTER model_sources EXCLUDE REGEX "/model/[^/]*/(frameworks|programs)/")
add_library(kp_models STATIC ${model_sources})
target_link_libraries(kp_models PUBLIC kp_recorder)

# Each folder that mirrors the tree holds NAME_test.c files and their helpers. A folder called
# programs holds what tests compile and run themselves.
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
    support/*.c base/*.c formats/*.c src/*.c symbolizer/*.c)
list(FILTER test_sources EXCLUDE REGEX "/programs/")
if(NOT system STREQUAL "linux")
    list(FILTER test_sources EXCLUDE REGEX "^src/linux/")
endif()
add_executable(kprof-tests ${test_sources})
target_link_libraries(kprof-tests PRIVATE kp_models kp_recorder kp_symbolizer PkgConfig::criterion)
target_compile_definitions(kprof-tests PRIVATE
    KP_SOURCE_DIR="${PROJECT_SOURCE_DIR}" KP_BINARY_DIR="${PROJECT_BINARY_DIR}")
add_dependencies(kprof-tests kprof kprof-symbolizer)

# Helper programs and stand-in libraries are declared beside their sources.
file(GLOB_RECURSE target_files CONFIGURE_DEPENDS targets.cmake)
foreach(target_file ${target_files})
    include(${target_file})
endforeach()
