<?xml version="1.0"?>
<phpunit bootstrap="tests/bootstrap.php" failOnRisky="true" failOnWarning="true" convertDeprecationsToExceptions="true">
    <testsuites>
        <testsuite name="client">
            <directory>tests</directory>
            <!-- These need newer frameworks and PHPUnit. See .ci/steps/50-php-frameworks.sh. -->
            <exclude>tests/Applications</exclude>
        </testsuite>
    </testsuites>
    <php>
        <!-- The worst case for secrets in stack traces. -->
        <ini name="zend.exception_ignore_args" value="0"/>
        <ini name="zend.exception_string_param_max_len" value="1000"/>
    </php>
</phpunit>
