#include "output/generated_names.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <string.h>

static void assert_becomes(const char *name, const char *expected) {
    char text[256];
    snprintf(text, sizeof text, "%s", name);
    text[generated_name_normalize(text, strlen(text))] = '\0';
    assert_string_equal(text, expected);
}

static void every_spelling_of_a_lambda_is_the_same(void **state) {
    (void)state;
    static const char *const spellings[] = {
        "a/B$$Lambda$12.run",
        "a/B$$Lambda$12/1831932724.run",
        "a/B$$Lambda$12.97.run",
        "a/B$$Lambda$12/0x0000000800c01000.run",
        "a/B$$Lambda$12+0x0000000800c01000.run",
        "a/B$$Lambda$12+0x0000000800c01000.1831932724.run",
        "a/B$$Lambda$12/000000000C0A12F0.run",
        "a/B$$Lambda.0x00007f3c2c000a00.run",
        "a/B$$Lambda+0x80000001c.run",
        "a/B$$Lambda.run",
    };
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        assert_becomes(spellings[i], "a/B$$Lambda.run");
}

static void other_generated_names_lose_their_numbers(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"java/lang/invoke/LambdaForm$MH/42.invoke:7_[j]",
         "java/lang/invoke/LambdaForm$MH.invoke:7_[j]"},
        {"LambdaForm$DMH.0x00007f3c2c000a00.invokeStatic", "LambdaForm$DMH.invokeStatic"},
        {"com/sun/proxy/$Proxy12.get", "com/sun/proxy/$Proxy.get"},
        {"jdk.proxy2.$Proxy3.get", "jdk.proxy.$Proxy.get"},
        {"$Proxy0", "$Proxy"},
        {"jdk/MHProxy1/Runnable+0x00007f3c2c000a00.run", "jdk/MHProxy/Runnable.run"},
        {"GeneratedMethodAccessor7.invoke", "GeneratedMethodAccessor.invoke"},
        {"GeneratedConstructorAccessor17.newInstance", "GeneratedConstructorAccessor.newInstance"},
        {"GeneratedSerializationConstructorAccessor1", "GeneratedSerializationConstructorAccessor"},
        {"a/Hidden+0x00007f3c2c000a00", "a/Hidden"},
        {"a/Hidden/0x00007f3c2c000a00[]", "a/Hidden[]"},
        {"a/Anonymous/1831932724.run", "a/Anonymous.run"},
        {"La/B$$Lambda$1/123456|::run", "La/B$$Lambda|::run"},
        {"A$$EnhancerBySpringCGLIB$$9f3c61d0.get", "A$$EnhancerBySpringCGLIB.get"},
        {"A$HibernateProxy$Xk3fQ9zL.get", "A$HibernateProxy.get"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_becomes(cases[i][0], cases[i][1]);
}

static void written_names_stay(void **state) {
    (void)state;
    static const char *const names[] = {
        "",
        "A$1.run",
        "A.lambda$main$0",
        "Outer$Proxy2.get",
        "A$ByteBuddy$Helper.get",
        "Sha256.update:120",
        "libfoo.so+0x1a40",
        "libc.so.6+0x12345678",
        "inflate.part.0",
        "f.llvm.12345678.cold",
        "/opt/20240101/lib.so",
        "[endpoint=/cart/1234567]",
        "[$Proxy12 tid=3]",
        "0x00007f3c2c000a00",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_becomes(names[i], names[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_of_a_lambda_is_the_same),
        cmocka_unit_test(other_generated_names_lose_their_numbers),
        cmocka_unit_test(written_names_stay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
