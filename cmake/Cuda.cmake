# LibTorch with CUDA, and nvcc. LibTorch's own CMake package would ask for the headers of every CUDA
# library, none of which erode includes.
find_program(NVCC_PROGRAM nvcc REQUIRED)
find_path(TORCH_INCLUDE_DIR ATen/ATen.h REQUIRED)
add_library(torch INTERFACE IMPORTED)
target_include_directories(torch INTERFACE ${TORCH_INCLUDE_DIR})
foreach(name torch_cpu c10 cudart)
  find_library(${name}_LIBRARY ${name} REQUIRED)
  target_link_libraries(torch INTERFACE ${${name}_LIBRARY})
endforeach()
# Nothing calls into this one: it registers its kernels when it is loaded.
find_library(torch_cuda_LIBRARY torch_cuda REQUIRED)
target_link_libraries(torch INTERFACE
                      "-Wl,--push-state,--no-as-needed,${torch_cuda_LIBRARY},--pop-state")

# erode_cuda_source(TARGET FILE): compiles FILE for every generation of GPU, into TARGET.
function(erode_cuda_source target file)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${file}.o)
  # These round as the CPU does, with no fused multiply-adds, so the damage has the same bits.
  set(options ${PROJECT_SOURCE_DIR}/cmake/nvcc.options)
  add_custom_command(OUTPUT ${object}
    COMMAND ${NVCC_PROGRAM} --options-file ${options} -arch=all-major --Werror=all-warnings
            -ccbin ${CMAKE_CXX_COMPILER}
            -I${PROJECT_SOURCE_DIR} -isystem ${TORCH_INCLUDE_DIR} -MMD -MF ${object}.d
            -c ${CMAKE_CURRENT_SOURCE_DIR}/${file} -o ${object}
    DEPENDS ${file} ${options}
    DEPFILE ${object}.d
    VERBATIM)
  target_sources(${target} PRIVATE ${object})
endfunction()
