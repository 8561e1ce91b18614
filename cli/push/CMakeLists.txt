# libcurl is loaded at run time; only its headers are needed here.
find_path(CURL_INCLUDE_DIR curl/curl.h REQUIRED)

add_library(cli_push STATIC
    answer.c credentials.c curl_library.c follower.c ledger.c otlp_answer.c otlp_settings.c
    otlp_shipment.c push.c series.c server.c shipment.c stopping.c)
target_include_directories(cli_push SYSTEM PRIVATE ${CURL_INCLUDE_DIR})
target_link_libraries(cli_push PUBLIC cli cli_jvm ${CMAKE_DL_LIBS})
