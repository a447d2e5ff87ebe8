tl_layer(tl_client USES tl_wire PkgConfig::EVENT Threads::Threads)

# Programs write <tideline.h>, as they do once it is installed.
set(public ${PROJECT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${public})
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tideline.h ${public}/tideline.h SYMBOLIC)
target_include_directories(tl_client PUBLIC ${public})
