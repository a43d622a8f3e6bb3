# What the kit's Slurm needs to run on any machine. tools/gpu_kit.py takes them from the build tree.
add_executable(slurm_launcher slurm/launcher.c)
add_library(only_loopback MODULE slurm/only_loopback.c)
target_link_libraries(only_loopback PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(only_loopback PROPERTIES PREFIX "")
