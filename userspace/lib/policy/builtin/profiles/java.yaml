# Maven and Gradle. Uploads go to other hosts, but for Gradle's plugin portal.
network:
  allow: [repo.maven.apache.org, repo1.maven.org, plugins.gradle.org, plugins-artifacts.gradle.org,
          services.gradle.org, downloads.gradle.org, api.foojay.io]
exec:
  # The wrappers, and the distributions and JDKs that they and Gradle download
  expect: [gradlew, mvnw, "$CACHE/gradle/{jdks,wrapper}", $CACHE/m2/wrapper]
  ask: [mvn deploy, mvnw deploy, gradle publish, gradlew publish, gradle publishPlugins, gradlew publishPlugins]
env:
  keep: [JAVA_OPTS, GRADLE_OPTS, GRADLE_HOME, MAVEN_HOME, M2_HOME, CLASSPATH]
