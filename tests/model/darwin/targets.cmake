foreach(framework kperf kperfdata)
    add_library(stand_in_${framework} MODULE ${CMAKE_CURRENT_LIST_DIR}/frameworks/${framework}.c)
    add_dependencies(kp_models stand_in_${framework})
endforeach()
target_compile_definitions(kp_models PRIVATE
    KP_XNU_KPERF_LIBRARY="$<TARGET_FILE:stand_in_kperf>"
    KP_XNU_KPERFDATA_LIBRARY="$<TARGET_FILE:stand_in_kperfdata>")

add_executable(kprof-timer-trace ${CMAKE_CURRENT_LIST_DIR}/programs/timer_trace.c)
target_link_libraries(kprof-timer-trace PRIVATE kp_models)
