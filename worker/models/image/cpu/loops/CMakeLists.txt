# erode_image_loops(ISA LANES OPTION...): these loops for one instruction set, in a namespace of
# that name.
function(erode_image_loops isa lanes)
  erode_library(image_loops_${isa} SOURCES maps.cc patches.cc product.cc table.cc winograd.cc)
  target_compile_definitions(erode_image_loops_${isa} PRIVATE ERODE_ISA=${isa} ERODE_LANES=${lanes})
  target_compile_options(erode_image_loops_${isa}
                         PRIVATE -O3 -fno-trapping-math -ffp-contract=fast ${ARGN})
  target_link_libraries(erode_image_runners PRIVATE erode_image_loops_${isa})
endfunction()

erode_image_loops(baseline 4)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  erode_image_loops(avx2 8 -mavx2 -mfma)
  erode_image_loops(avx512 16 -mavx512f -mfma)
endif()
