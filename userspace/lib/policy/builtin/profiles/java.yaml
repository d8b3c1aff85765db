# Maven and Gradle. Uploads go to other hosts, but for Gradle's plugin portal.
files:
  read: [&jdks "${GRADLE_USER_HOME:-~/.gradle}/{jdks,wrapper/dists}", &maven "${MAVEN_USER_HOME:-~/.m2}/wrapper/dists"]
state:
  link:
    $CACHE/gradle/jdks: ["${GRADLE_USER_HOME:-~/.gradle}/jdks/*"]
    # The wrapper locks a file beside each distribution, so that folder must be the sandbox's own.
    $CACHE/gradle/wrapper/dists: ["${GRADLE_USER_HOME:-~/.gradle}/wrapper/dists/*/*/{*.ok,*/*}"]
    $CACHE/m2/.m2/wrapper/dists: ["${MAVEN_USER_HOME:-~/.m2}/wrapper/dists/*/*"]
network:
  allow: [repo.maven.apache.org, repo1.maven.org, plugins.gradle.org, plugins-artifacts.gradle.org,
          services.gradle.org, downloads.gradle.org, api.foojay.io]
exec:
  system: [*jdks, *maven]
  # The wrappers, and the distributions and JDKs that they and Gradle download
  expect: [gradlew, mvnw, "$CACHE/gradle/{jdks,wrapper}", $CACHE/m2/.m2/wrapper]
  ask: [mvn deploy, mvnw deploy, gradle publish, gradlew publish, gradle publishPlugins, gradlew publishPlugins]
env:
  keep: [JAVA_OPTS, GRADLE_OPTS, GRADLE_HOME, MAVEN_HOME, M2_HOME, CLASSPATH]
