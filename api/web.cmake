# Compiles the dashboard into the binary, with the system's Chart.js and its licence.
find_file(EVOLVD_CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js NO_DEFAULT_PATH
          DOC "Chart.js 3.9, for the dashboard")
find_file(EVOLVD_CHART_LICENCE copyright PATHS /usr/share/doc/libjs-chart.js NO_DEFAULT_PATH
          DOC "The licence of Chart.js")

file(GLOB_RECURSE web_files CONFIGURE_DEPENDS web/*.html web/*.css web/*.js web/*.svg)
if(EVOLVD_CHART_JS AND EVOLVD_CHART_LICENCE)
  configure_file(${EVOLVD_CHART_JS} chart.min.js COPYONLY)
  configure_file(${EVOLVD_CHART_LICENCE} chart-licence.txt COPYONLY)
  list(APPEND web_files ${CMAKE_CURRENT_BINARY_DIR}/chart.min.js
       ${CMAKE_CURRENT_BINARY_DIR}/chart-licence.txt)
else()
  message(WARNING "libjs-chart.js is not installed, so the dashboard will show tables for charts")
endif()
evolvd_embed(ev_api ev_web_files ${web_files})
