if(NOT SLURM_INCLUDE_DIR)
    message(FATAL_ERROR "slurm/spank.h was not found. Install Slurm's headers, give its prefix in CMAKE_PREFIX_PATH, "
                        "or build without the plugin: -DGPUENV_PLUGIN=OFF")
endif()

file(STRINGS ${SLURM_INCLUDE_DIR}/slurm/slurm_version.h number REGEX "^#define SLURM_VERSION_NUMBER")
string(REGEX MATCH "0x[0-9a-fA-F]+" number "${number}")
math(EXPR year "${number} >> 16")
math(EXPR month "100 + (${number} >> 8) % 256")
math(EXPR patch "${number} % 256")
string(SUBSTRING ${month} 1 2 month)
set(GPUENV_BUILT_FOR_SLURM ${year}.${month}.${patch} PARENT_SCOPE)

# The C++ is the same for every Slurm release. Only the C files see Slurm's headers.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(gpuenv_hooks OBJECT ${sources})
target_link_libraries(gpuenv_hooks PUBLIC layer_record)

# Slurm's headers alone, since /usr/include would put this machine's libc ahead of a cross compiler's.
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/include)
file(CREATE_LINK ${SLURM_INCLUDE_DIR}/slurm ${CMAKE_CURRENT_BINARY_DIR}/include/slurm SYMBOLIC)
add_library(gpuenv_slurm_headers INTERFACE)
target_include_directories(gpuenv_slurm_headers SYSTEM INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/include)

# Slurm's functions come from the process that loads the plugin, so no Slurm library is linked.
add_library(spank_gpuenv MODULE entry.c slurm_api.c)
target_link_libraries(spank_gpuenv PRIVATE gpuenv_hooks gpuenv_slurm_headers gpuenv_self_contained)
gpuenv_export_only(spank_gpuenv exports.map)
target_link_options(spank_gpuenv PRIVATE LINKER:-z,nodelete)  # A thread that waits for a hung file may outlive it.
set_target_properties(spank_gpuenv PROPERTIES PREFIX "")
gpuenv_install(spank_gpuenv ${GPUENV_PRIVATE_LIB} plugin)

# For build-plugin: all of the C++ and its runtime as one object. RHEL 8's linker knows neither DWARF 5 nor the newer
# property notes, so they are taken out.
function(collect_layers target)
    get_target_property(below ${target} LINK_LIBRARIES)
    list(FILTER below INCLUDE REGEX ^layer_)
    foreach(layer ${below})
        if(NOT layer IN_LIST layers)
            list(APPEND layers ${layer})
            collect_layers(${layer})
        endif()
    endforeach()
    set(layers ${layers} PARENT_SCOPE)
endfunction()
collect_layers(gpuenv_hooks)
list(TRANSFORM layers REPLACE .+ "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
add_custom_command(OUTPUT prebuilt.o DEPENDS gpuenv_hooks $<TARGET_OBJECTS:gpuenv_hooks> ${layers}
    COMMAND ${CMAKE_CXX_COMPILER} -r -nostdlib -o prebuilt.o $<TARGET_OBJECTS:gpuenv_hooks>
            -Wl,--force-group-allocation,--start-group ${archives} -l:libstdc++.a -lgcc_eh -lgcc -Wl,--end-group
    COMMAND ${CMAKE_OBJCOPY} --strip-unneeded --remove-section=.note.gnu.property prebuilt.o
    COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(plugin_parts ALL DEPENDS prebuilt.o)
install(FILES entry.c slurm_api.c slurm_api.h hooks.h exports.map ${CMAKE_CURRENT_BINARY_DIR}/prebuilt.o
        DESTINATION ${GPUENV_PRIVATE_LIB}/plugin-parts COMPONENT runtime)
configure_file(build-plugin.sh build-plugin @ONLY)
install(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/build-plugin DESTINATION ${GPUENV_LIBEXEC} COMPONENT runtime)
