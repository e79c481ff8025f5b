pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3>=3.38)
pkg_check_modules(NETTLE REQUIRED IMPORTED_TARGET nettle)

# Each file of migrations/ becomes an array of bytes, in the order of the files' names.
file(GLOB migrations CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/migrations/*.sql)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${migrations})
set(arrays "")
foreach(migration ${migrations})
  file(READ ${migration} digits HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes ${digits})
  string(APPEND arrays "(const unsigned char[]){${bytes}0},\n")
endforeach()
file(CONFIGURE OUTPUT migrations.inc CONTENT "${arrays}")

evolvd_layer(ev_store ev_base PkgConfig::SQLITE PkgConfig::NETTLE)
target_include_directories(ev_store PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
