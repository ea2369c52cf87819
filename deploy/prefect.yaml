# The flows on work pools, to start from the UI or an automation:
#
#     GOSSAN_FILE=/project/gossan.yaml prefect deploy --all
#
# Schedules live in the project file, and `gossan serve --pool` registers them.
name: gossan

# Workers run the Gossan that is installed beside them, so there is no code to fetch.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: .

definitions:
  project: &project
    file: "{{ $GOSSAN_FILE }}"

deployments:
  - name: cpu
    entrypoint: gossan.flows.update.national_update
    parameters: *project
    work_pool: { name: cpu }

  - name: cpu
    entrypoint: gossan.flows.update.regional_rescore
    parameters: *project
    work_pool: { name: cpu }

  - name: gpu
    entrypoint: gossan.flows.update.training
    parameters:
      <<: *project
      trainer: gossan-fit/gpu
    work_pool: { name: cpu }

  # Only an update starts this one.
  - name: gpu
    entrypoint: gossan.flows.update.fit
    parameters: { gpu: true }
    work_pool: { name: gpu }
