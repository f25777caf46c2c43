# Driven by test_hub.py. Not an erode_program, so that users do not wait for it.
add_executable(hub_fetch hub_fetch.cc)
target_link_libraries(hub_fetch PRIVATE erode_hub)
